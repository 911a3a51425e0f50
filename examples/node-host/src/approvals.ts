// An approval is used once. A ticket is the module's, then a nonce that tells equal calls apart.
import type { Request, Response } from "./messages.js";
import type { Steps } from "./steps.js";

const NONCE_DIGITS = 32;
const TICKET = /^([\w-]{1,128})\.[0-9a-f]{32}$/;

/** A person's yes to one call. */
export interface Approval {
  /** Whoever your app authenticated. Never take it from a model. */
  by: string;
  /** From the call's denial. */
  ticket: string;
}

type Call = Record<string, unknown>;

/** @internal The calls of a request, in the order of `verdictsOf`. */
export function callsOf(request: Request): Call[] {
  return (request.calls as Call[] | undefined) ?? [request];
}

/** @internal */
export function verdictsOf(response: Response): Response[] {
  return response.results ?? [response];
}

/** @internal */
export function hasApproval(request: Request): boolean {
  return request.calls ? callsOf(request).some((call) => call.approved) : Boolean(request.approved);
}

/** @internal 32 random hex digits. */
export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(NONCE_DIGITS / 2));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @internal Completes the response's tickets. A call with an id gets the same ticket in every worker. */
export function issueTickets(request: Request, response: Response, sha256: (text: string) => string): void {
  const calls = callsOf(request);
  verdictsOf(response).forEach((verdict, index) => {
    if (verdict.ticket === undefined) return;
    const id = calls[index]?.call_id;
    verdict.ticket += `.${id && typeof id === "string" ? sha256(id).slice(0, NONCE_DIGITS) : randomId()}`;
  });
}

/**
 * @internal Claims the request's approvals, and leaves in it only those that were not used before.
 * Returns the function that says so in the reasons of the others' denials.
 */
export function* claimApprovals(
  request: Request,
  claim: (id: string) => Steps<boolean>,
): Steps<(response: Response) => void> {
  const remarks = new Map<number, string>();
  for (const [index, call] of callsOf(request).entries()) {
    if (!call.approved) continue;
    const { by, ticket } = call.approved as Approval;
    const [, own] = TICKET.exec(ticket) ?? [];
    const claimed = own !== undefined && (yield* claim(`approval:${ticket}`));
    call.approved = claimed ? { by, ticket: own } : undefined;
    if (!claimed) remarks.set(index, own ? "the approval was already used" : "the approval has no ticket of a guard's");
  }
  return (response) => {
    for (const [index, remark] of remarks) {
      const verdict = verdictsOf(response)[index];
      if (verdict?.ticket !== undefined) verdict.reason += `; ${remark}`;
    }
  };
}
