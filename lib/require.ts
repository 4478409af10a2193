import * as notices from './index.js';

export * from './index.js';
export { default } from './index.js';

// What `require('notices')` returns: the function itself, carrying every export.
const callable = Object.assign(notices.createNotices, notices);

export { callable as 'module.exports' };
