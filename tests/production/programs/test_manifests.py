"""What cannot be run without a cluster or a container engine is checked as far as it can be."""

import re
import subprocess

import kubernetes_validate
import pytest
import yaml

from livebeam_server.service.settings import parse_settings
from tests.production.replicas import ROOT, program

KUBERNETES = "1.33"
DOCKERFILE = ROOT / "deploy" / "Dockerfile"


@pytest.fixture(scope="module")
def manifests():
    loaded = [yaml.safe_load(path.read_text()) for path in ROOT.glob("deploy/kubernetes/*.yaml")]
    return {manifest["kind"]: manifest for manifest in loaded}


def test_the_manifests_fit_their_schemas(manifests):
    assert len(manifests) == 4
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, KUBERNETES, strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        misspelt = manifests["Service"] | {"spec": {"clusterIp": "None"}}
        kubernetes_validate.validate(misspelt, KUBERNETES, strict=True)


def test_the_manifests_fit_the_server(manifests, running):
    pod = manifests["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    variables = {each["name"]: each.get("value", "secret") for each in container["env"]}
    variables |= {name: __file__ for name in variables if "_TLS_" in name}
    settings = parse_settings([], variables)
    assert settings.tokens and settings.tls and settings.max_connection_age == 60
    assert 0 < settings.drain_delay < pod["terminationGracePeriodSeconds"] - settings.grace_period
    ports = {port["name"]: f":{port['containerPort']}" for port in container["ports"]}
    assert settings.listen.endswith(ports["grpc"])
    assert settings.gateway.listen.endswith(ports["https"])
    assert settings.admin_listen.endswith(ports["admin"])
    for port in manifests["Service"]["spec"]["ports"]:  # a headless service maps no port
        assert ports[port["targetPort"]] == f":{port['port']}"
    for probe in ("readinessProbe", "livenessProbe"):
        assert running.get(container[probe]["httpGet"]["path"])[0] == 200
    (metric,) = manifests["HorizontalPodAutoscaler"]["spec"]["metrics"]
    assert f"# TYPE {metric['pods']['metric']['name']} gauge" in running.get("/metrics")[1]


def test_the_dockerfile_lints_and_its_server_needs_authentication(capsys):
    subprocess.run([program("hadolint"), DOCKERFILE], check=True)
    variables = dict(re.findall(r"^(?:ENV)? +(LIVEBEAM_\w+)=(\S+)", DOCKERFILE.read_text(), re.M))
    models = ["openai/whisper-base", "google-t5/t5-small"]
    variables["LIVEBEAM_MODEL"] = " ".join(models)
    settings = parse_settings([], variables | {"LIVEBEAM_TOKEN": "secret"})
    assert settings.log_format == "json" and list(settings.models) == models
    addresses = settings.listen, settings.gateway.listen, settings.admin_listen
    assert f"EXPOSE {' '.join(one.split(':')[1] for one in addresses)}\n" in DOCKERFILE.read_text()
    with pytest.raises(SystemExit):
        parse_settings([], variables)
    assert "--allow-unauthenticated" in capsys.readouterr().err
