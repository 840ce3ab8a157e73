import { database } from "@/lib/db";

/** Orders the events of one instant: a creation comes first and an ending last. */
export const Step = { creation: 0, update: 1, ending: 2 } as const;
export type Step = (typeof Step)[keyof typeof Step];

/** What one event means to this app, whichever provider sent it. */
export interface Change {
  /** Equal for every copy of the event. */
  key: string;
  subscriptionId: string;
  /** The subscription as it was at the event's own time, if the event says. */
  snapshot?: { status: string; occurredAt: string; step: Step };
  /** Work that must happen once, however late the event is. */
  email?: "welcome" | "receipt";
}

/** Applies a change once. If anything fails, the key is rolled back too and the retry starts afresh. */
export async function apply({ key, subscriptionId, snapshot, email }: Change): Promise<void> {
  const db = await database();
  await db.transaction(async (tx) => {
    // The insert is the check. With a SELECT first, two overlapping copies would both pass.
    const claim = await tx.query("INSERT INTO processed_events (event_key) VALUES ($1) ON CONFLICT DO NOTHING", [key]);
    if (claim.affectedRows === 0) return;

    if (snapshot) {
      // The version guard: an older snapshot changes nothing.
      await tx.query(
        `INSERT INTO subscriptions (id, status, occurred_at, step) VALUES ($1, $2, $3::text::timestamptz, $4)
         ON CONFLICT (id) DO UPDATE
         SET status = excluded.status, occurred_at = excluded.occurred_at, step = excluded.step
         WHERE (excluded.occurred_at, excluded.step) >= (subscriptions.occurred_at, subscriptions.step)`,
        [subscriptionId, snapshot.status, snapshot.occurredAt, snapshot.step],
      );
    }
    if (email) {
      // Slow work is only noted here. A worker does it, outside the provider's deadline.
      await tx.query("INSERT INTO outbox (subscription_id, email) VALUES ($1, $2)", [subscriptionId, email]);
    }
  });
}

export interface State {
  status: string | null;
  emails: string[];
}

/** Returns what the events have done to one subscription. */
export async function stateOf(subscriptionId: string): Promise<State> {
  const db = await database();
  const { rows } = await db.query<State>(
    `SELECT (SELECT status FROM subscriptions WHERE id = $1) AS status,
            ARRAY(SELECT email FROM outbox WHERE subscription_id = $1 ORDER BY id) AS emails`,
    [subscriptionId],
  );
  return rows[0];
}
