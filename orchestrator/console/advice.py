"""Our messages name terminal commands. For a browser, this names the button or page that does the same."""

import re

_IN_THE_CONSOLE = tuple(
    (re.compile(pattern), words)
    for pattern, words in {
        r"`agent-flow schedule \d+ --now` starts it anyway": "you can start it anyway",
        r"`agent-flow schedule \d+ --now`": "“Start anyway”",
        r"`--after ID`": "“Schedule”",
        r"`agent-flow unpause`": "“Unpause”",
        r"`agent-flow rework\b[^`]*`": "“Rework”",
        r"`agent-flow edit\b[^`]*`": "“Edit”",
        r"`agent-flow diff \d+`": "the diff",
        r"`agent-flow show (\d+)`": r"the page of task \1",
        r"; `agent-flow status` has more": "",
        r"run `agent-flow hold \d+`": "press “Hold”",
        r"`agent-flow approve \d+ -m …`": "“Approve”",
        r"`agent-flow cancel \d+`": "“Cancel task”",
        r"`agent-flow add --fixes-base`": "“Add a task”, with the label `fixes-base`,",
        r"`agent-flow status` lists them": "“Tasks” lists them",
        r"`agent-flow rules \w+`": "“Rules”",
        r"(?<=[.!?] )the (?=page of task|diff\b)": "The ",
    }.items()
)


def for_browser(message: str) -> str:
    """A command that has no counterpart here, such as `take`, is left as it is."""
    if "`agent-flow " in message:
        for pattern, words in _IN_THE_CONSOLE:
            message = pattern.sub(words, message)
    return message
