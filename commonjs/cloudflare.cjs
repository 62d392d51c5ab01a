module.exports = require("../dist/cloudflare/index.js");
