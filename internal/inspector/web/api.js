// Calls to the admin port. The token lasts as long as the tab, and is no cookie, so no other site can use it.

const tokenKey = 'preface-admin-token';

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;
export const setToken = token => sessionStorage.setItem(tokenKey, token);
export const dropToken = () => sessionStorage.removeItem(tokenKey);

// call returns the answer's JSON. What it throws has a status, unless preface could not be reached.
export async function call(path, {method = 'GET', query = {}, body} = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  const headers = body ? {'Content-Type': 'application/json'} : {};
  // A header is bytes, and the token may be any text.
  if (hasToken()) headers.Authorization = 'Bearer ' + String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(tokenKey)));
  const response = await fetch(search ? `${path}?${search}` : path, {method, headers, body: JSON.stringify(body)}).catch(() => {
    throw new Error('preface does not answer');
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401) dispatchEvent(new Event('locked'));
  const refusal = await response.json().catch(() => null);
  throw Object.assign(new Error(refusal?.error?.message || `the admin port answered ${response.status}`), {status: response.status});
}

// callUser calls the memory API for a user, under the given path segments.
export async function callUser({id, tenant}, segments, request = {}) {
  const names = [id, ...segments];
  // A browser resolves these in a path however they are spelled, which would name something else.
  if (names.some(name => name === '.' || name === '..')) throw new Error('a browser cannot send the name . or ..; use preface memory in a shell');
  return call('v1/users/' + names.map(encodeURIComponent).join('/'), {...request, query: {tenant, ...request.query}});
}
