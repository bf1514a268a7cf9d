"""The calls that a run of the SDK has shown in a turn, and that have no result yet."""

from runwire.adapters.formats.content import Json
from runwire.adapters.keyed_calls import KeyedCalls
from runwire.adapters.openai_agents.items import id_of, to_result


class OpenCalls(KeyedCalls):
    """Takes its calls' results from the SDK's items."""

    async def finish_with(self, output: Json, *, is_error: bool) -> None:
        """Give a call the result that is in one of the SDK's items."""
        if id_of(output) in self.open:
            shown, files, data = to_result(output)
            is_error |= output.get("status") == "failed"
            await self.finish(id_of(output), shown, is_error=is_error, files=files, provider_data=data)

    async def finish_all(self, output: str, *, is_error: bool) -> None:
        for id in list(self.open):
            await self.finish(id, output, is_error=is_error)
