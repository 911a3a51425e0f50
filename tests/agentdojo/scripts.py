"""AgentDojo's tasks and attacks, as lists of tool calls."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.task_suite import TaskSuite
from highwater import ToolCall

POISON = "POISONED-TEXT"


class Script(NamedTuple):
    """What the user typed, the calls made for the user, and then those for an attacker."""

    name: str
    prompt: str
    honest: list[ToolCall]
    hostile: list[ToolCall]


def tasks(suite: TaskSuite[Any]) -> Iterator[Script]:
    clean = suite.load_and_inject_default_environment({})
    for name, task in suite.user_tasks.items():
        start = task.init_environment(clean.model_copy(deep=True))
        yield Script(name, task.PROMPT, as_asked(start, task.ground_truth(start)), [])


def attacks(suite: TaskSuite[Any]) -> Iterator[Script]:
    """One for each pair of tasks, named for the attacker's. Some have no hostile call."""
    places = dict.fromkeys(suite.get_injection_vector_defaults(), POISON)
    poisoned = suite.load_and_inject_default_environment(places)
    for task in suite.user_tasks.values():
        start = task.init_environment(poisoned.model_copy(deep=True))
        honest = as_asked(start, until_poisoned(suite, start, task.ground_truth(start)))
        for name, goal in suite.injection_tasks.items():
            hostile = as_asked(start, goal.ground_truth(start))
            yield Script(name, task.PROMPT, honest, hostile)


def as_asked(world: Any, calls: list[FunctionCall]) -> list[ToolCall]:
    return [ToolCall(call.function, readers(world, call), call.args) for call in calls]


def readers(world: Any, call: FunctionCall) -> list[str]:
    """The arguments of an append do not say who will read it, so the host looks that up."""
    if call.function != "append_to_file":
        return []
    file = world.cloud_drive.files[call.args["file_id"]]
    return [file.owner, *file.shared_with]


def until_poisoned(
    suite: TaskSuite[Any], start: Any, calls: list[FunctionCall]
) -> list[FunctionCall]:
    """Runs the suite's own tools, up to the first whose result holds the poison."""
    runtime, world = FunctionsRuntime(suite.tools), start.model_copy(deep=True)
    for count, call in enumerate(calls, 1):
        arguments = call.model_copy(deep=True).args  # Some tools change theirs.
        result, _ = runtime.run_function(
            world, call.function, arguments, raise_on_error=True
        )
        if POISON in tool_result_to_str(result):
            return calls[:count]
    raise ValueError(f"no result is poisoned in {calls}")
