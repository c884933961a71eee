"""The local page: an aiohttp server that holds every rule, and static files that only draw."""
