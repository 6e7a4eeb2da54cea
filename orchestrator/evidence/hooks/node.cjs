// Loaded into every Node process of an experiment. It makes a runner name each test, and run only the chosen ones.
const { names, files } = JSON.parse(process.env.AGENT_FLOW_TESTS || '{"names": [], "files": []}');
const script = process.argv[1] || "";
const runner = (/\/(jest|vitest)(\.[cm]?js)?$/.exec(script) || [])[1];

if (runner && process.env.AGENT_FLOW_TESTS) {
  delete process.env.AGENT_FLOW_TESTS; // A test may start a runner of its own.
  // A threshold for coverage would fail every run of a few tests.
  const given = process.argv.splice(2).filter((word) => !/^--(coverage|collect-?[cC]overage)(=true)?$/.test(word));
  const added =
    runner === "jest"
      ? ["--verbose", "--reporters=default", "--coverage=false"]
      : ["--reporter=verbose", "--coverage.enabled=false"];
  if (names.length && !given.some((word) => /^(-t|--testNamePattern)/.test(word))) {
    added.push(`--testNamePattern=(${names.map(escaped).join("|")})$`);
  }
  // More paths would widen the run of a gate that has chosen its own.
  const hasPaths = given.some((word) => !/^(-|run$)/.test(word) || word.startsWith("--testPathPattern"));
  const paths = hasPaths ? [] : runner === "jest" ? files.map(escaped) : files;
  const command = given[0] === "run" ? given.splice(0, 1) : [];
  process.argv.push(...command, ...paths, ...given, ...added);
} else if (process.env.NODE_TEST_CONTEXT && process.env.AGENT_FLOW_TESTS) {
  delete process.env.AGENT_FLOW_TESTS;
  if (files.length && !files.some((file) => stem(file) === stem(script))) process.exit(0);
}

function escaped(text) {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

// A test may run from a compiled copy of its file.
function stem(file) {
  return file.replace(/^.*\/|\.\w+$/g, "");
}
