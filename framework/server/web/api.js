// Requests to the server, relative to /api/.

export class ApiError extends Error {
  /** `status` is the HTTP status, or 0 if the server did not answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function fetchResponse(path, options = {}) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new ApiError("The server does not answer. Is midad edit still running?", 0);
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw new ApiError(body.error, response.status);
}

async function fetchJson(path, options) {
  const response = await fetchResponse(path, options);
  return response.json().catch(() => {
    throw new ApiError("The server's answer is incomplete.", 0);
  });
}

export const getJson = (path, query = {}) => fetchJson(`${path}?${new URLSearchParams(query)}`);

export function postJson(path, body = {}) {
  return fetchJson(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
}
