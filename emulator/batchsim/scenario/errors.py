"""The one error that a scenario can raise."""


class ScenarioError(ValueError):
    """A mistake in a scenario. The message starts with its place, such as `jobs[0].match`."""
