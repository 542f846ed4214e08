// Loaded into every Node process of a check. It has Vitest and Node's own runner write a JUnit report as well.
const report = require("node:path").join(__dirname, `node-${process.pid}-${Date.now()}.xml`);
const given = (words, option) => words.some((word) => word.split("=")[0] === option);
const [major, minor] = process.versions.node.split(".").map(Number);

if (require("node:worker_threads").isMainThread && !process.env.DERA_REPORTING) {
  if (/[\\/]vitest(\.mjs)?$/.test(process.argv[1] || "") && !process.argv.some((word) => word.startsWith("--outputFile"))) {
    process.env.DERA_REPORTING = "1";
    const usual = given(process.argv, "--reporter") ? [] : ["--reporter=default"];
    process.argv.push(...usual, "--reporter=junit", `--outputFile.junit=${report}`);
  } else if (process.execArgv.includes("--test") && (major > 20 || (major === 20 && minor >= 8))) {
    // Its options are read before any module loads, so it is started again.
    const options = [...process.execArgv, ...process.env.NODE_OPTIONS.split(" ")];
    const more = [
      ...(given(options, "--test-reporter") ? [] : ["--test-reporter=spec"]),
      ...(given(options, "--test-reporter-destination") ? [] : ["--test-reporter-destination=stdout"]),
      "--test-reporter=junit",
      `--test-reporter-destination=${report}`,
    ];
    const argv = [...process.execArgv, ...more, ...process.argv.slice(1)];
    const env = { ...process.env, DERA_REPORTING: "1" };
    process.exit(require("node:child_process").spawnSync(process.execPath, argv, { stdio: "inherit", env }).status ?? 128);
  }
}
