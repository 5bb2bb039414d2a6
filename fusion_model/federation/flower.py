"""The parts of Flower that are used, with its telemetry off.

They are its gRPC protocol, its server's clients and rounds, and its averaging. Its launchers are
not: `start_server` cannot authenticate a site, and a SuperLink sends sites code to run.
"""

import os

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ.setdefault("GRPC_VERBOSITY", "none")

import grpc
from flwr.common import (
    Code,
    FitIns,
    FitRes,
    Parameters,
    Status,
    ndarrays_to_parameters,
    parameters_to_ndarrays,
    serde,
)
from flwr.proto.transport_pb2 import ClientMessage
from flwr.proto.transport_pb2_grpc import FlowerServiceStub, add_FlowerServiceServicer_to_server
from flwr.server.client_manager import SimpleClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.server.server import fit_clients
from flwr.server.strategy.aggregate import aggregate
from flwr.server.superlink.fleet.grpc_bidi.flower_service_servicer import FlowerServiceServicer

__all__ = [
    "ClientMessage", "ClientProxy", "Code", "FitIns", "FitRes", "FlowerServiceServicer",
    "FlowerServiceStub", "Parameters", "SimpleClientManager", "Status",
    "add_FlowerServiceServicer_to_server", "aggregate", "fit_clients", "grpc",
    "ndarrays_to_parameters", "parameters_to_ndarrays", "serde",
]  # fmt: skip
