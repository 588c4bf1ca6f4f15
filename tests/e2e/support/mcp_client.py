"""A plain MCP client, for tests that make many calls or send what no SDK would."""

import json

PAGE_BYTES = 40 * 1024


def tool_call(name, /, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


class McpClient:
    """Talks to a server's /mcp."""

    def __init__(self, server, actor=None, path="/mcp"):
        self.send = lambda message: server.post(path, message, actor=actor)

    def ask(self, method, **params):
        return self.send({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})["result"]

    def tools(self):
        return {tool["name"]: tool for tool in self.ask("tools/list")["tools"]}

    def call(self, tool_name, /, fails=False, **arguments):
        """One page, which must keep to the limit."""
        result = self.ask("tools/call", name=tool_name, arguments=arguments)
        text = result["content"][0]["text"]
        assert result["isError"] == fails, (tool_name, str(arguments)[:1000], text[:1000])
        assert len(text.encode()) <= PAGE_BYTES, tool_name
        return result["structuredContent"]

    def pages(self, tool_name, /, **arguments):
        pages = [self.call(tool_name, **arguments)]
        while token := pages[-1].get("page", {}).get("next"):
            pages.append(self.call(tool_name, **arguments, page=token))
        return pages

    def whole(self, tool_name, /, **arguments):
        """The pages of one result, joined as the manual says."""
        joined, notice = {}, {}
        for page in self.pages(tool_name, **arguments):
            cut, is_text = notice.get("cut", []), notice.get("cut_is_json_text")
            notice = page.pop("page", {})
            ends_text = is_text and notice.get("cut") != cut
            joined = _join(joined, page, cut, ends_text)
        return joined


def _join(earlier, later, cut, ends_text):
    if isinstance(earlier, str):
        return json.loads(earlier + later) if ends_text else earlier + later
    if isinstance(earlier, list):
        if not cut:
            return earlier + later
        return [*earlier[:-1], _join(earlier[-1], later[0], cut[1:], ends_text), *later[1:]]
    joined = {**earlier, **{k: v for k, v in later.items() if v != [] or k not in earlier}}
    if cut:
        joined[cut[0]] = _join(earlier[cut[0]], later[cut[0]], cut[1:], ends_text)
    return joined
