"""Reaching the API server. Only this package imports kubernetes_asyncio and aiohttp."""
