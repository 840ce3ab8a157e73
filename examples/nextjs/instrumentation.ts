// Opens the database at start-up, so that the first event does not spend its deadline on it.
export async function register(): Promise<void> {
  if (process.env.NEXT_RUNTIME === "nodejs") {
    const { database } = await import("@/lib/db");
    await database();
  }
}
