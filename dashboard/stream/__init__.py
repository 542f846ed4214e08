"""`/stream`: the numbered events, by WebSocket, server-sent events or polling."""
