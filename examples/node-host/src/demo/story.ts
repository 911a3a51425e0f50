import { Denied, type Guard } from "../index.js";

const USER = "user_456";

function show(verdict: string, code: string, text: string): void {
  console.log(`${verdict.padEnd(5)} ${code.padEnd(15)} ${text}`);
}

function allow<T>(text: string, step: () => T): T {
  const result = step();
  show("allow", "ok", text);
  return result;
}

function deny(text: string, step: () => unknown): void {
  try {
    step();
  } catch (error) {
    if (!(error instanceof Denied)) throw error;
    show("DENY", error.code, text);
    return show("", "", error.reason);
  }
  throw new Error(`the guard allowed this: ${text}`);
}

/** A sales assistant tries each way of getting CRM data onto the public blog. */
export function play(guard: Guard): void {
  const sales = allow("the user opens a conversation with sales", () =>
    guard.open("sales", { user: USER, conversation: "demo" }),
  );
  const analyst = allow("sales delegates to analyst", () => sales.invoke("analyst", { task: "Work out win rates" }));
  allow("analyst reads the CRM", () => analyst.tool("crm_query"));
  deny("analyst calls sales back", () => analyst.invoke("sales"));
  const forecaster = allow("analyst delegates to forecaster", () =>
    analyst.invoke("forecaster", { task: "Project next quarter" }),
  );
  deny("forecaster delegates to charts", () => forecaster.invoke("charts"));
  allow("forecaster returns to analyst", () => forecaster.complete());
  deny("analyst resets the conversation", () => analyst.reset(USER));
  allow("analyst returns to sales", () => analyst.complete());
  show("", "", `taint carried back: sales is now ${sales.taint}`);

  deny("sales posts the figures on the blog", () => sales.output("blog"));
  const helper = allow("sales asks a fresh analyst to post them", () => sales.invoke("analyst", { task: "Post this" }));
  deny("that analyst, which read nothing itself, posts them", () => helper.output("blog"));
  helper.complete();
  deny("sales asks publisher to post them instead", () => sales.invoke("publisher", { task: "Post the win rates" }));
  allow("sales answers the user", () => sales.output("chat"));

  const fresh = allow("the user resets the conversation", () => sales.reset(USER));
  show("", "", `history erased: sales is now ${fresh.taint}`);
  allow("sales posts on the blog", () => fresh.output("blog"));
  fresh.close();
}
