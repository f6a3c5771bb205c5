// The tenant's routes, or one version of the route that the address names.

import { get } from "../core/api.js";
import { at, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { to } from "../core/routes.js";
import { empty } from "../parts/states.js";
import { link, rate, report, sheet, spanChoice, spanOf } from "../reports/frame.js";
import { doubts, lineup, promiseCard, routeState } from "../reports/promise.js";
import { outcomeOf, savingsView, signedUsd } from "../reports/savings.js";

const PATH = "usage/routes";
const COLUMNS = ["Route", "State", "Jobs", "Saved", "Disagreement", "Allowed"];

export async function routesPage({ params, signal }) {
  const { name, version } = params;
  const reference = name && encodeURIComponent(version ? `${name}@${version}` : name);
  const [found, history] = await Promise.all([
    get(name ? `routes/${reference}` : "routes", { signal }),
    get("route-days", { params: { route: name, days: spanOf(params) }, signal }),
  ]);
  return name ? oneRoute(found, history.data, params) : allRoutes(found.data, history.data, params);
}

function allRoutes(routes, days, params) {
  const byVersion = Map.groupBy(days, (day) => `${day.route}@${day.version}`);
  const cells = (route) => {
    const { name, version, measured } = route;
    const own = byVersion.get(`${name}@${version}`) ?? [];
    const { jobs, saving_usd, disagreement, sampled } = outcomeOf(own);
    return [
      [link(PATH, { ...params, name }, name), h("small", `Version ${version}: ${lineup(route)}`)],
      routeState(route),
      count(jobs),
      signedUsd(saving_usd),
      [rate(disagreement), h("small", `${count(sampled)} sampled`)],
      rate(measured.allowed_disagreement),
    ];
  };
  const none = empty("No routes yet", ["Run ", h("code", "ponder fit"), " to find a cheaper cascade."]);
  return report(
    PATH,
    { subtitle: "The newest version of each", tools: spanChoice(PATH, params) },
    h(".card.flush", routes.length ? sheet(COLUMNS, routes.map(cells)) : none),
  );
}

/** Each version has its own promise, so its days are never added to another's. */
function oneRoute(route, days, params) {
  const { name, version, measured } = route;
  const own = days.filter((day) => day.version === version);
  const others = [...new Set(days.map((day) => day.version))].filter((each) => each !== version);
  const other = (each) =>
    h("a.button", at({ href: to(PATH, { ...params, version: each }) }), `Version ${each}`);
  const none = `This version completed no job in the last ${spanOf(params)} days.`;
  return report(
    PATH,
    {
      title: name,
      subtitle: [routeState(route), ` Version ${version}: ${lineup(route)}`],
      tools: [others.map(other), spanChoice(PATH, params)],
    },
    doubts(route),
    own.length ? savingsView(own, measured.allowed_disagreement) : h(".card", empty("No jobs", none)),
    promiseCard(route),
  );
}
