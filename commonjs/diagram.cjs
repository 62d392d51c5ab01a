module.exports = require("../dist/diagram/index.js");
