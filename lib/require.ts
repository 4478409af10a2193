import * as notices from './index.js';

// What `require('notices')` returns: the function itself, carrying every export.
export default Object.assign(notices.createNotices, notices);
