module.exports = require("../dist/agents/index.js");
