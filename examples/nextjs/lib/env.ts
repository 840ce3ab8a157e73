/** Returns a variable that must be set. With an empty secret, anyone could sign an event. */
export function required(name: string): string {
  const value = process.env[name]?.trim();
  if (!value) throw new Error(`${name} is not set`);
  return value;
}
