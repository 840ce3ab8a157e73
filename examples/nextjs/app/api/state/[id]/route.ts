import { stateOf } from "@/lib/billing";

// For `weir rehearse --state`. It has no authentication, so it is off unless asked for.
export async function GET(_request: Request, { params }: { params: Promise<{ id: string }> }): Promise<Response> {
  if (process.env.EXPOSE_STATE !== "1") return new Response("set EXPOSE_STATE=1", { status: 403 });
  return Response.json(await stateOf((await params).id));
}
