// Run by the image's Node inside the image. Prints what it finds there as JSON.
const { execFileSync } = require('node:child_process');
const { generateKeyPairSync } = require('node:crypto');
const dgram = require('node:dgram');
const { lookup } = require('node:dns/promises');
const { once } = require('node:events');

/** Answers every question with 192.0.2.53. */
async function startNameServer() {
  const server = dgram.createSocket('udp4').bind(53, '127.0.0.1').unref();
  server.on('message', (query, { port, address }) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const header = Buffer.concat([query.subarray(0, 2), Buffer.from('81800001000100000000', 'hex')]);
    const answer = Buffer.from('c00c000100010000003c0004c0000235', 'hex');
    server.send(Buffer.concat([header, question, answer]), port, address);
  });
  await once(server, 'listening');
}

startNameServer().then(async () => {
  const report = {
    version: process.version,
    fromHosts: (await lookup('in-hosts.test', 4)).address,
    fromDns: (await lookup('in-dns.test', 4)).address,
    keyType: generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.asymmetricKeyType,
    childEnvironment: JSON.parse(execFileSync(process.execPath, ['-p', 'JSON.stringify(Object.keys(process.env))'])),
    // Each of these reads another part of ICU's data.
    text: [
      '3.6.11'.localeCompare('3.6.9', 'en', { numeric: true }),
      /^\p{Lu}\p{Cf}$/u.test('\u00c9\u200b'),
      'e\u0301'.normalize('NFKC'),
      new TextDecoder('utf-16be').decode(Buffer.from('00e9', 'hex')),
      new TextDecoder('windows-1252').decode(Buffer.from('e9', 'hex')),
      new Date(0).toLocaleDateString('en', { timeZone: 'America/Denver' }),
      [...new Intl.Segmenter('en', { granularity: 'word' }).segment('a \u65e5\u672c')].length > 2,
    ],
    random: Math.random(),
  };
  console.log(JSON.stringify(report));
});
