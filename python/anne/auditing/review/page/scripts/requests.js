// Asking the server of `anne review`.

const token = new URLSearchParams(location.search).get("token");
const GONE = "The server does not answer. Run anne review again, and open the address that it prints.";

/** With a `body`, a POST. An error's message is fit to show. */
export async function ask(path, body) {
  const headers = { "X-Anne-Token": token, "Content-Type": "application/json" };
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { headers, ...options }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!response?.ok || !answer) throw Object.assign(new Error(answer?.error ?? GONE), { status: response?.status });
  return answer;
}
