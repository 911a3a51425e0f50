"""An MCP server on standard input and output."""

from mcp.server import MCPServer

server = MCPServer("test")


@server.tool()
def crm_query() -> str:
    return "crm rows"


@server.tool()
def web_search() -> str:
    return "web pages"


@server.tool()
def unlisted() -> str:
    return "not in the policy"


if __name__ == "__main__":
    server.run()
