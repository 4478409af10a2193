import type { IncomingMessage, ServerResponse } from 'node:http';
import { NoticesError, type Notices, type TypeMap } from '../index.js';
import { checkOptions } from '../pipe/index.js';
import { checkChange, checkHost, checkOrigin } from './guards.js';
import { setSecurityHeaders, HttpError, sendError } from './http.js';
import { OPTIONS, type DashboardOptions } from './options.js';
import { createRoutes } from './routes.js';

export type { DashboardOptions };

function split(target: string): [path: string, search: string] {
  const at = target.indexOf('?');
  return at < 0 ? [target, ''] : [target.slice(0, at), target.slice(at)];
}

/** A request handler for node:http or Express. There is nothing to close: it ends with the instance. */
export function createDashboard<
  In extends TypeMap,
  Out extends TypeMap,
  Request extends IncomingMessage = IncomingMessage,
  Response extends ServerResponse = ServerResponse,
>(notices: Notices<In, Out>, options: DashboardOptions<Request, Response>): (request: Request, response: Response) => void {
  if (typeof notices?.health !== 'function') {
    throw new NoticesError('INVALID_ARGUMENT', 'createDashboard takes an instance from createNotices, then its options');
  }
  checkOptions(options, OPTIONS, 'The dashboard');
  OPTIONS.authorize(options?.authorize, 'authorize');
  const { authorize, hosts = [], readOnly = false } = options;
  const base = new URL(options.basePath ?? '/', 'http://localhost').pathname.replace(/\/$/, '');
  // Names come from the broker here, not from the application's type map.
  const routes = createRoutes(notices as unknown as Notices, options);

  async function handle(request: Request, response: Response): Promise<void> {
    const [fullPath, search] = split(request.url ?? '/');
    const path = fullPath.startsWith(base) ? fullPath.slice(base.length) || '/' : '';
    setSecurityHeaders(response);
    checkHost(request, hosts);
    checkOrigin(request, path === '/');

    let allowed: unknown;
    try {
      allowed = await authorize(request, response);
    } catch (cause) {
      throw new Error("The dashboard's authorize function threw", { cause });
    }
    if (response.headersSent) return;
    if (allowed !== true) {
      const advice = `Sign in with an account that may ${request.method === 'POST' ? 'make this change' : 'see this'}, then reload the page.`;
      throw new HttpError(response.hasHeader('www-authenticate') ? 401 : 403, `You are not authorized. ${advice}`);
    }

    const route = routes.get(path);
    if (!route) throw new HttpError(404, 'The dashboard has no such page. Under node:http, set basePath to the path where it is mounted.');
    if (request.method !== route.method && !(request.method === 'HEAD' && route.method === 'GET')) {
      response.setHeader('allow', route.method);
      throw new HttpError(405, `Use ${route.method} here.`);
    }
    if (route.method === 'POST') checkChange(request, readOnly);

    // The page's URLs are relative, so its own must end in a slash. So is the redirect, which then holds behind any proxy.
    const [asked] = split((request as { originalUrl?: string }).originalUrl ?? fullPath);
    if (path === '/' && !asked.endsWith('/')) response.writeHead(308, { location: `./${asked.split('/').pop()}/${search}` }).end();
    else await route.answer(new URLSearchParams(search), response);
  }

  return (request, response) => void handle(request, response).catch((error: unknown) => sendError(response, error));
}
