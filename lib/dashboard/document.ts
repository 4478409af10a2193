import { createHash } from 'node:crypto';
import { script, styles } from '#dashboard-page';

const hash = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;

/** One document holds the script and styles, so that a token in its URL is all that a browser needs: cookies would reach other ports. */
export function loadDocument(): { html: string; policy: string } {
  return {
    html: `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>notices</title>
<link rel="icon" href="data:,">
<style>${styles}</style>
<body>
<noscript>The dashboard needs JavaScript.</noscript>
<script type="module">${script}</script>
`,
    policy:
      `default-src 'none'; script-src ${hash(script)}; style-src ${hash(styles)}; connect-src 'self'; img-src data:; ` +
      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  };
}
