import { EventName, NodeRuntime, Webhooks, type EventEntity } from "@paddle/paddle-node-sdk";
import { apply, Step, type Change } from "@/lib/billing";
import { required } from "@/lib/env";

// `new Paddle(apiKey).webhooks` does the same, but verifying needs no API key.
NodeRuntime.initialize();
const webhooks = new Webhooks();

export async function POST(request: Request): Promise<Response> {
  const secret = required("PADDLE_SECRET");
  // The signature covers the bytes as sent, so never request.json().
  const body = await request.text();

  let event: EventEntity;
  try {
    event = await webhooks.unmarshal(body, secret, request.headers.get("paddle-signature") ?? "");
  } catch (error) {
    console.warn("Refused a Paddle event:", String(error));
    return new Response("bad signature", { status: 401 });
  }

  const change = changeOf(event);
  if (change) await apply(change);
  // Repeats and unused types get 200 too, or Paddle would keep sending them.
  return new Response("ok");
}

function changeOf(event: EventEntity): Change | undefined {
  const key = `paddle:${event.eventId}`;
  const snapshot = ({ id, status }: { id: string; status: string }, step: Step): Change => ({
    key,
    subscriptionId: id,
    snapshot: { status, occurredAt: event.occurredAt, step },
  });

  switch (event.eventType) {
    case EventName.SubscriptionCreated:
      return { ...snapshot(event.data, Step.creation), email: "welcome" };
    case EventName.SubscriptionActivated:
    case EventName.SubscriptionTrialing:
    case EventName.SubscriptionUpdated:
    case EventName.SubscriptionPastDue:
    case EventName.SubscriptionPaused:
    case EventName.SubscriptionResumed:
    case EventName.SubscriptionCanceled:
      return snapshot(event.data, event.data.status === "canceled" ? Step.ending : Step.update);
    case EventName.TransactionCompleted:
      return event.data.subscriptionId ? { key, subscriptionId: event.data.subscriptionId, email: "receipt" } : undefined;
  }
}
