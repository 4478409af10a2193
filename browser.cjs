// What `require('notices')` gives under the `browser` condition: the function itself, carrying every export.
// Through the `exports` field, `notices/index` is the ES module build for a bundler, and CommonJS for Jest's jsdom.
const notices = require('notices/index');

module.exports = Object.assign(notices.createNotices, notices);
