"""OpenAI's models on Azure, and Claude on Bedrock and Vertex.

Naming one needs no credentials. They are looked for when the first call is needed.
"""

import asyncio
import os
import re
from abc import abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import urlsplit

from calibrate.core.errors import InputError, MissingKeyError
from calibrate.core.redaction import redact
from calibrate.models.anthropic import AnthropicModel
from calibrate.models.delivery import Json
from calibrate.models.openai import OpenAIModel


class AzureModel(OpenAIModel):
    """`azure:DEPLOYMENT`, through Azure's v1 API. The key is read from AZURE_OPENAI_API_KEY."""

    provider = "azure"
    vendor_url = "https://unset.invalid"
    price_list = "azure"
    batch_limits = None

    @property
    def address_variable(self) -> str:
        return "AZURE_OPENAI_ENDPOINT"

    @property
    def endpoint(self) -> str:
        return re.sub(r"(/openai)?(/v1)?$", "", super().endpoint) + "/openai/v1"

    @property
    def key_variable(self) -> str | None:
        # Every Azure resource has an address of its own, so a base_url is no stranger.
        return None if self.client is not None else self.api_key_env or "AZURE_OPENAI_API_KEY"

    def check(self) -> None:
        super().check()
        if self.endpoint.startswith(self.vendor_url):
            raise MissingKeyError(
                f"{self.label} needs its resource's address, https://NAME.openai.azure.com: set "
                f"base_url or {self.address_variable}."
            )

    def make_client(self, sdk: Any, **options: Any) -> Any:
        headers = {**options.pop("default_headers"), "api-key": options["api_key"]}
        return super().make_client(sdk, default_headers=headers, **options)


@dataclass(frozen=True, kw_only=True)
class _CloudClaude(AnthropicModel):
    """With no key, it uses the cloud's own credentials, which go only to that cloud's hosts."""

    region: str | None = None

    needs_key = False
    batch_limits = None
    region_variables: ClassVar[tuple[str, ...]]

    @abstractmethod
    def credentials(self) -> Json:
        """The client's arguments for signing in without a key. It may block."""

    @property
    def address_variable(self) -> str:
        return f"ANTHROPIC_{self.provider.upper()}_BASE_URL"

    @property
    def rewrites(self) -> bool:
        return True

    @property
    def endpoint(self) -> str:
        """With no address set, it names the cloud alone, since every region has the same model."""
        return super(AnthropicModel, self).endpoint

    @property
    def _foreign(self) -> bool:
        domain = str(urlsplit(self.vendor_url).hostname).partition(".")[2]
        return super()._foreign and not str(urlsplit(self.endpoint).hostname).endswith(f".{domain}")

    async def client_options(self) -> Json:
        region = self._setting("region", self.region, *self.region_variables)
        options = await super().client_options() | {"region": region}
        if self.endpoint == self.vendor_url:
            options["base_url"] = None
        if not (self._key or self._foreign):
            options |= {"api_key": None, **await asyncio.to_thread(self.credentials)}
        return options

    def _setting(self, name: str, given: str | None, *variables: str) -> str:
        found = given or next(filter(None, map(os.environ.get, variables)), None)
        if found is None:
            raise MissingKeyError(f"{self.label} needs a {name}: set `{name}` or {variables[0]}.")
        if not re.fullmatch(r"[a-z0-9-]+" if name == "region" else r"[a-z0-9][a-z0-9:.-]*", found):
            raise InputError(f"{self.label}: {found!r:.60} is not the name of a {name}.")
        return found

    def _library(self, name: str) -> Any:
        try:
            return import_module(name)
        except ImportError:
            raise MissingKeyError(
                f"{self.label} needs a key in {self.key_variable}, or the `{self.provider}` extra "
                f"to sign in. In calibrate's folder, run: pip install '.[{self.provider}]'"
            ) from None


class BedrockModel(_CloudClaude):
    """`bedrock:MODEL_ID`, with the key in AWS_BEARER_TOKEN_BEDROCK or else AWS's credentials."""

    provider = "bedrock"
    vendor_url = "https://bedrock-runtime.amazonaws.com"
    price_list = "aws"
    region_variables = ("AWS_REGION", "AWS_DEFAULT_REGION")

    @property
    def own_key_variable(self) -> str:
        return "AWS_BEARER_TOKEN_BEDROCK"

    def credentials(self) -> Json:
        boto3, errors = self._library("boto3"), self._library("botocore.exceptions")
        try:
            found = boto3.Session().get_credentials()
            if found and found.get_frozen_credentials():
                return {}
            why = "none were found"
        except (errors.BotoCoreError, errors.ClientError) as error:
            why = redact(str(error))
        raise MissingKeyError(f"{self.label} needs {self.key_variable} or AWS credentials: {why}.")

    def make_client(self, sdk: Any, **options: Any) -> Any:
        region = options.pop("region")
        return sdk.AsyncAnthropicBedrock(open_telemetry=False, aws_region=region, **options)


@dataclass(frozen=True, kw_only=True)
class VertexModel(_CloudClaude):
    """`vertex:MODEL`, with the token in VERTEX_ACCESS_TOKEN or else Google's credentials."""

    cloud_project: str | None = None

    provider = "vertex"
    vendor_url = "https://aiplatform.googleapis.com/v1"
    price_list = "google"
    region_variables = ("CLOUD_ML_REGION",)

    @property
    def own_key_variable(self) -> str:
        return "VERTEX_ACCESS_TOKEN"

    async def client_options(self) -> Json:
        variables = ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
        project = self._setting("cloud_project", self.cloud_project, *variables)
        return await super().client_options() | {"project_id": project}

    def credentials(self) -> Json:
        auth = self._library("google.auth")
        transport = self._library("google.auth.transport.requests")
        try:
            found, _ = auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
            found.refresh(transport.Request())
        except auth.exceptions.GoogleAuthError as error:
            raise MissingKeyError(
                f"{self.label} needs {self.key_variable} or Google's credentials: "
                f"{redact(str(error))}"
            ) from None
        return {"credentials": found}

    def make_client(self, sdk: Any, **options: Any) -> Any:
        token = options.pop("api_key")
        return sdk.AsyncAnthropicVertex(open_telemetry=False, access_token=token, **options)
