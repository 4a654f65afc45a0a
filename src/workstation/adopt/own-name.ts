import { type Addition, compose } from './compose.ts';
import { ourTag } from './names.ts';
import type { Build, Session } from './publish.ts';
import { findStock, type Stock } from './stock.ts';

export type Route = { to: string; from?: string };

/** Works out our image for each stock one, under a name of its own. It only reads. */
export async function planBuilds(
  session: Session,
  stocks: Stock[],
  addition: Addition,
  route: Route,
): Promise<Build[]> {
  const builds: Build[] = [];
  for (const stock of stocks) {
    session.report(`${stock.version}: looking up the stock image`);
    const base = await findStock(session.registries, stock, route.from);
    const image = compose(base, stock.image, addition);
    builds.push({ stock, base, image, name: `${route.to}/bootstrapctl:${ourTag(stock.image, image)}` });
  }
  return builds;
}
