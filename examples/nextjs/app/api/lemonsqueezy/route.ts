import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { apply, Step, type Change } from "@/lib/billing";
import { required } from "@/lib/env";

interface Payload {
  meta: { event_name: string };
  data: {
    type: string;
    id: string;
    attributes: { status: string; updated_at: string; subscription_id?: number; urls?: unknown };
  };
}

export async function POST(request: Request): Promise<Response> {
  // The signature covers the bytes as sent, so never request.json().
  const body = Buffer.from(await request.arrayBuffer());
  const expected = Buffer.from(createHmac("sha256", required("LEMONSQUEEZY_SECRET")).update(body).digest("hex"));
  const given = Buffer.from(request.headers.get("x-signature") ?? "");
  // timingSafeEqual throws if the lengths differ.
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
    return new Response("bad signature", { status: 401 });
  }

  const change = changeOf(JSON.parse(body.toString()) as Payload);
  if (change) await apply(change);
  // Repeats and unused types get 200 too, or Lemon Squeezy would keep sending them.
  return new Response("ok");
}

function changeOf({ meta, data }: Payload): Change | undefined {
  // Lemon Squeezy documents no event id, so the content is the key. The signed links are left out: they expire.
  const content = JSON.stringify([meta.event_name, data.type, data.id, { ...data.attributes, urls: undefined }]);
  const key = `lemonsqueezy:${createHash("sha256").update(content).digest("hex")}`;
  const { status, updated_at: occurredAt, subscription_id: paidFor } = data.attributes;

  if (meta.event_name === "subscription_created") {
    return { key, subscriptionId: data.id, snapshot: { status, occurredAt, step: Step.creation }, email: "welcome" };
  }
  if (data.type === "subscriptions") {
    // "cancelled" only starts a grace period.
    const step = status === "expired" ? Step.ending : Step.update;
    return { key, subscriptionId: data.id, snapshot: { status, occurredAt, step } };
  }
  // A payment event holds an invoice: its id and status are not the subscription's.
  if (meta.event_name === "subscription_payment_success") {
    return { key, subscriptionId: String(paidFor), email: "receipt" };
  }
}
