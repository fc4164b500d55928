import subprocess
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.text.credentials import scrub
from console.text.phrases import clean, inert


@given(st.text(st.characters(categories=["Cc", "Cs", "Zl", "Zp", "Lu", "Lo"])))
def test_clean_text_has_no_control_character(text):
    assert not {unicodedata.category(character) for character in clean(text)} & {"Cc", "Cs", "Zl", "Zp"}


@pytest.mark.parametrize(
    "line",
    [
        "Authorization: Bearer s3cr3t-s3cr3t",
        'login {"password": "s3cr3t with spaces"}',
        'msg="{\\"api_key\\":\\"s3cr3t\\"}"',
        "AWS_SECRET_ACCESS_KEY=s3cr3t",
        "run --token s3cr3t --verbose",
        "dial postgres://app:s3cr3t@db:5432",
        "--license-key=s3cr3t",
        '{"auths":{"r":{"auth":"s3cr3t"}}}',
        "GET https://store.example/blob?sv=1&sig=s3cr3t&se=2",
        "DB_PASS=s3cr3t",
        "Authorization: Token s3cr3t",
        "clone https://s3cr3t@git.example/repo",
        "dial postgres://app:p@s3cr3t@db:5432",
        "passphrase: s3cr3t",
        "\x1b[36mapi_key\x1b[0m=s3cr3t",
        'args: ["--db-password", "s3cr3t"]',
        "failed to use token: s3cr3t is wrong",
        "dial postgres://app:a/s3cr3t@db",
        "app:s3cr3t@tcp(db:3306)/x",
        '{"name":"DB_PASSWORD","value":"s3cr3t"}',
        "EnvVar{Name:NGC_API_KEY,Value:s3cr3t,}",
        "dbPass=s3cr3t",
        "curl -u admin:s3cr3t",
        '{"password":"a\\"s3cr3t"}',
        "jwt eyJhbGciOi.s3cr3ts3cr3t.c2ln",
        "NGC_KEY=s3cr3t",
        "export WANDB_KEY='s3cr3t x'",
        "KEY=s3cr3t",
        "DAEMON_KEY=s3cr3t",
        "subscriptionKey: s3cr3t",
        '{"signing_key": "s3cr3t"}',
        '{"name":"NGC_KEY","value":"a s3cr3t"}',
        "GET https://maps.example/api?key=s3cr3t",
        "AZURE_PAT=s3cr3t",
        "subscription-manager register --org 1 --activationkey s3cr3t",
        'run --password "a s3cr3t"',
        "run --master-key   's3cr3t'",
        "docker login -p s3cr3t",
        "docker login nvcr.io -u '$oauthtoken' -p 's3cr3t'",
        "helm registry login registry.example:5000 -ps3cr3t",
        '["podman", "login", "-u", "me", "-p", "s3cr3t"]',
        "- oc\n  - login\n  - -p\n  - s3cr3t",
        "sshpass -p s3cr3t ssh bmc",
        "ipmitool -H bmc -U root -P s3cr3t power cycle",
        "mysql -u root -ps3cr3t",
        "redis-cli -h cache -a s3cr3t",
        "redis://:s3cr3t@cache",
        "machine git.example login me password s3cr3t",
        "<adminPassword>s3cr3t</adminPassword>",
        "Cookie: session=s3cr3t",
        "post https://hooks.slack.com/services/T01/B02/s3cr3t failed",
        "https://discord.com/api/webhooks/1/s3cr3t",
        "https://example.webhook.office.com/webhookb2/s3cr3t",
        "password=a,s3cr3t",
        "password=a;s3cr3t&s3cr3t next",
        "EnvVar{Name:DB_PASSWORD,Value:a,s3cr3t,ValueFrom:nil,}",
        *(
            f"rejected {prefix}s3cr3t{'a' * 20}"
            for prefix in (
                "github_pat_11_",
                "sk-proj-",
                "sk-",
                "AIza",
                "hvs.",
                "dckr_pat_",
                "npm_",
                "ya29.",
                "rk_live_",
            )
        ),
        "rejected newvendor_Zk8Qs3cr3tW1xLp0RtY7uBv4",
        "-----BEGIN RSA PRIVATE KEY-----\ns3cr3t\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_credentials_are_scrubbed(line):
    assert "s3cr3t" not in scrub(line)


@pytest.mark.parametrize(
    "line",
    [
        'secret "webhook-cert" not found',
        "XidCriticalError: Xid=94 on Device=GPU-6b1f",
        "failed to get token: context deadline exceeded",
        "cannot read secret: Unauthorized",
        "basic authentication is off",
        "pull oci://driver@sha256:abc",
        "bypass: true",
        "Failed to watch *v1.Secret: failed to list *v1.Secret: secrets is forbidden",
        "failed to fetch anonymous token: 401 Unauthorized",
        "Basic validation failed",
        "--token-file /run/token",
        "open /var/run/secrets/kubernetes.io/serviceaccount/token: no such file or directory",
        "open /etc/ssh/ssh_host_rsa_key: permission denied",
        "failed to load signing-key: file is empty",
        "--tls-key=/etc/certs/tls.key --tls-key /etc/certs/tls.key",
        "topologyKey: kubernetes.io/hostname, sort_key=name cacheKey=7 monkey=1",
        'couldn\'t find key config.yaml in ConfigMap; key="gpu-operator/driver" missing_keys=[a]',
        "1 node(s) had untolerated taint {spot-key: true}",
        "it needs example.com/spot-key=true",
        "mkdir -p /run/nvidia && docker run -p 80:80 app; kubectl logs -p plugin",
        "docker login --password-stdin && mkdir -p /run/nvidia",
        "login failed: run mkdir -p /run/nvidia",
        "mysql -h db -P 3306",
        'failed calling webhook: Post "https://hooks.gpu-operator.svc:443/services/validate?timeout=10s"',
        "pod research/sk-learn-training-7d9f8b6c5-x7k2p in hf_hub_download_with_retries, npm_config_registry",
        "undefined symbol: _ZNSt6vectorIiSaIiEE9push_backERKi nvmlDeviceGetGpuFabricInfoV2",
        "V1beta1CustomResourceDefinition NVIDIA-H100-80GB-HBM3-MIG-1g.10gb Standard_ND96isr_H100_v5",
        "containerd://3f9a1c0e7b2d4a6f8e5c1b3d7a9f0e2c4b6d8a1f3e5c7b9d0a2f4e6c8b1d3a5f",
    ],
)
def test_evidence_is_left_whole(line):
    assert scrub(line) == line


@pytest.mark.parametrize(
    "line", ["password={},user=bob", "Pwd={};Server=db", "?token={}&page=2", "NGC_KEY={}, then", '{{"pwd":{},"n":1}}']
)
def test_the_field_after_a_credential_stays(line):
    assert scrub(line.format("a,b")) == line.format("[redacted]")


@pytest.mark.parametrize("comments", [True, False], ids=["bash", "like-zsh"])
def test_inert_text_does_nothing_at_a_shells_prompt(comments, tmp_path):
    lines = ["touch a", "x; touch b", "$(touch c) `touch d` > e", "it's\ntouch f", "'; touch g; '", "\\", "x | touch h"]
    setting = "-O" if comments else "+O"
    command = ["bash", "--norc", setting, "interactive_comments", "-i"]
    script = f"{inert(lines)}\ntouch end\n"
    subprocess.run(command, input=script, cwd=tmp_path, text=True, capture_output=True, start_new_session=True)
    assert [path.name for path in tmp_path.iterdir()] == ["end"]
