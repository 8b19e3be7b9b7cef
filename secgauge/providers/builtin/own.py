"""The providers of a user's own function and own service."""

from secgauge.providers.base import PROVIDERS
from secgauge.providers.own.function import FunctionProvider
from secgauge.providers.own.service import ServiceProvider
from secgauge.schemas.model import FUNCTION, SERVICE

PROVIDERS.add(FUNCTION, FunctionProvider, yields=True)
PROVIDERS.add(SERVICE, ServiceProvider, yields=True)
