# Add this to k9s's plugins.yaml (`k9s info` says where that is). Shift-V on a node then opens devconsole on it.
plugins:
  devconsole:
    shortCut: Shift-V
    description: Devices
    scopes: [nodes]
    command: env
    background: false
    args: [KUBECONFIG=$KUBECONFIG, devconsole, --context, $CONTEXT, --node, $NAME]
