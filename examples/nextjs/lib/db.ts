import { PGlite } from "@electric-sql/pglite";

const schema = `
  CREATE TABLE IF NOT EXISTS processed_events (
    event_key text PRIMARY KEY
  );
  CREATE TABLE IF NOT EXISTS subscriptions (
    id          text PRIMARY KEY,
    status      text NOT NULL,
    occurred_at timestamptz NOT NULL,
    step        integer NOT NULL
  );
  CREATE TABLE IF NOT EXISTS outbox (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    subscription_id text NOT NULL,
    email           text NOT NULL
  );`;

declare global {
  // Next.js may load a module once for each route, and again on each edit.
  var billingDatabase: Promise<PGlite> | undefined;
}

/** PostgreSQL, run inside this process so that the example needs no server. */
export function database(): Promise<PGlite> {
  return (globalThis.billingDatabase ??= open());
}

async function open(): Promise<PGlite> {
  const db = await PGlite.create(process.env.DATABASE_DIR ?? "data");
  await db.exec(schema);
  return db;
}
