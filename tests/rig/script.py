"""The steps of a scenario. Each is one reply of the scripted model."""


def say(text):
    return {"blocks": [{"type": "text", "text": text}]}


def thinking(thought, step):
    """The same reply, after this thought."""
    return {**step, "blocks": [{"type": "thinking", "thinking": thought}, *step["blocks"]]}


def billed(step, **usage):
    """The same reply, with this usage."""
    return {**step, "usage": usage}


def call(tool, /, **arguments):
    return {"blocks": [{"type": "tool_use", "name": tool, "input": arguments}]}


def delegate(prompt, *steps, agent="general-purpose"):
    """Start a subagent that takes `steps`, and wait for it."""
    step = call(
        "Agent", description="subtask", prompt=prompt, subagent_type=agent, run_in_background=False
    )
    return {**step, "script": {prompt: list(steps)}}
