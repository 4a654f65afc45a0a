export const inputDiagnoses = {
  'user-data-unreadable': {
    meaning: 'The user-data cannot be read or decoded.',
    cure: 'Give the YAML, that YAML in base64 or gzip, or the whole Bottlerocket TOML.',
  },
};
