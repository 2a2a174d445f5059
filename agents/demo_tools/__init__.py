"""The bundled MCP server, run by the command `agentchat-demo-tools`. It needs no settings or database."""
