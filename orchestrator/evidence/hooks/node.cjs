// Loaded into every Node process of an experiment. It makes a runner name each test, and run only the chosen ones.
const { names, files, withEarlier } = JSON.parse(process.env.AGENT_FLOW_TESTS || '{"names": [], "files": []}');
const script = process.argv[1] || "";
const runner = (/\/(jest|vitest)(\.[cm]?js)?$/.exec(script) || [])[1];
// tape has no hooks, so by custom tests of these names do their work.
const TAPE_FIXTURE = /^(set.?up|tear.?down|clean.?up|before|after)/i;

if (runner && process.env.AGENT_FLOW_TESTS) {
  delete process.env.AGENT_FLOW_TESTS; // A test may start a runner of its own.
  // A threshold for coverage would fail every run of a few tests.
  const given = process.argv.splice(2).filter((word) => !/^--(coverage|collect-?[cC]overage)(=true)?$/.test(word));
  const added =
    runner === "jest"
      ? ["--verbose", "--reporters=default", "--coverage=false"]
      : ["--reporter=verbose", "--coverage.enabled=false"];
  // In a workspace the other packages have none of the chosen files, and pnpm stops at the first that fails.
  if (!given.some((word) => /^--pass-?with-?no-?tests/i.test(word))) added.push("--passWithNoTests");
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
} else if (process.env.AGENT_FLOW_TESTS) {
  // tape has no option to choose tests, and neither it nor Mocha prints a test's file. Any script may load them.
  const { prototype } = require("module");
  const { load } = prototype;
  prototype.load = function (file) {
    load.apply(this, arguments);
    if (file.endsWith("/tape/lib/results.js") && this.exports.prototype?.push) hookTape(this.exports.prototype);
    if (file.endsWith("/mocha/lib/runner.js") && this.exports.prototype?.run) hookMocha(this.exports.prototype);
  };
}

function hookMocha(prototype) {
  const { run } = prototype;
  const report = reporter("mocha");
  const inOrder = (suite) => [suite, ...suite.suites.flatMap(inOrder)];
  prototype.run = function () {
    delete process.env.AGENT_FLOW_TESTS;
    let isNeeded = false;
    const isKept = (test) => (isNeeded = isChosen(test.title) || (withEarlier && isNeeded));
    for (const suite of inOrder(this.suite).reverse()) {
      suite.bail(false);
      suite.tests = suite.tests.reverse().filter(isKept).reverse();
    }
    for (const [event, word] of Object.entries({ pass: "PASS", fail: "FAIL", pending: "SKIP" })) {
      this.on(event, (test) => test.type === "test" && report(word, test.file, test.titlePath()));
    }
    return run.apply(this, arguments);
  };
}

function hookTape(prototype) {
  const { push } = prototype;
  let outermost, failRunning;
  const leftOut = [];
  process.on("exit", (code) => code && failRunning?.());
  const report = reporter("tape");

  prototype.push = function (test) {
    if (!outermost) {
      outermost = this; // A test may make a harness of its own.
      delete process.env.AGENT_FLOW_TESTS;
      // A test that is left out may be the one that closes a server.
      if (names.length) this.once("done", () => setTimeout(() => process.exit(), 1000).unref());
    }
    if (this === outermost) {
      if (isChosen(test.name)) {
        if (withEarlier) for (const [earlier, skip] of leftOut.splice(0)) earlier._skip = skip;
        watch(test);
      } else if (!TAPE_FIXTURE.test(test.name)) {
        leftOut.push([test, test._skip]);
        test._skip = true;
      }
      failOnThrow(test);
    }
    return push.apply(this, arguments);
  };

  function watch(test) {
    const file = callerOfTape();
    const say = (word) => report(word, file, [test.name]);
    test.once("prerun", () => {
      failRunning = () => say("FAIL");
      onFailure(test, failRunning);
      test.once("end", () => {
        failRunning = undefined;
        say(test._skip || test._todo || !test._cb ? "SKIP" : "PASS"); // The worst word about a test counts.
      });
    });
  }

  function onFailure(test, listener) {
    test.on("result", (result) => typeof result === "object" && !result.ok && !result.todo && listener());
    test.on("test", (subtest) => onFailure(subtest, listener));
  }

  // Otherwise an exception ends the process, and the later tests have no result.
  function failOnThrow(test) {
    const { run } = test;
    test.run = () => {
      try {
        run.call(test);
      } catch (error) {
        test.error(error || "an exception");
        if (!test.calledEnd) test.end();
      }
    };
    test.on("test", failOnThrow);
  }
}

function callerOfTape() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, calls) => calls, stackTraceLimit: 20 });
  const callers = new Error().stack.map((call) => call.getFileName());
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const file = callers.find((caller) => caller && caller !== __filename && !caller.includes("/node_modules/"));
  return file?.startsWith("file:") ? require("url").fileURLToPath(file) : file;
}

// The folder and the stream are taken now, since a test may change either.
function reporter(name) {
  const folder = process.cwd();
  const write = process.stdout.write.bind(process.stdout);
  const failures = new Set();
  process.on("exit", () => failures.forEach((line) => write(line))); // Only the end of a long output is kept.
  return (word, file, titles) => {
    const fields = [file ? require("path").relative(folder, file) : "", ...titles];
    const line = `# agent-flow ${name} ${word} ${JSON.stringify(fields)}\n`;
    if (word === "FAIL") failures.add(line);
    write(line);
  };
}

function isChosen(name) {
  return !names.length || names.includes(name);
}

function escaped(text) {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

// A test may run from a compiled copy of its file.
function stem(file) {
  return file.replace(/^.*\/|\.\w+$/g, "");
}
