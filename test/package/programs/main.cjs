require('./job.cjs').main(require('notices')());
