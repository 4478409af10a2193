import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { HttpError } from './http.js';
import { CHANGE_HEADER } from './views.js';

/** Stops DNS rebinding, where another site points its own name at this server. That cannot be done with an IP address. */
export function checkHost({ headers }: IncomingMessage, hosts: readonly string[]): void {
  const [, address, name] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?$/.exec(headers.host?.toLowerCase() ?? '') ?? [];
  const host = address ?? name ?? '';
  if (host === 'localhost' || isIP(host) || hosts.some((allowed) => allowed.toLowerCase() === host)) return;
  throw new HttpError(403, `The dashboard does not answer to the host name "${host}". Add it to the hosts option, or pass --allow-host.`);
}

/** A link or a login redirect from another site may open the page, which that site cannot read. */
export function checkOrigin({ headers, method }: IncomingMessage, isPage: boolean): void {
  if (isPage && method === 'GET' && headers['sec-fetch-dest'] === 'document') return;
  // Browsers send Sec-Fetch-Site only over HTTPS and to loopback. Where they do, it also holds behind a proxy that rewrites Host.
  const site = headers['sec-fetch-site'];
  const ours = site
    ? site === 'same-origin' || site === 'none'
    : headers.origin === undefined || URL.parse(headers.origin)?.host === headers.host?.toLowerCase();
  if (!ours) throw new HttpError(403, 'The dashboard answers no request from another origin.');
}

export function checkChange({ headers }: IncomingMessage, readOnly: boolean): void {
  if (readOnly) throw new HttpError(403, 'The dashboard is read-only.');
  if (headers[CHANGE_HEADER] === undefined) throw new HttpError(403, `A change needs the ${CHANGE_HEADER} header.`);
}
