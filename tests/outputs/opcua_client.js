// node-opcua's client, driven by lines of JSON: [command, ...arguments] in, one answer out.
const answer = process.stdout.write.bind(process.stdout);
console.log = console.warn = console.error; // the library prints its warnings
const ua = require("node-opcua-client");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");
const { DeleteNodesRequest } = require("node-opcua-types");

let client, session, heard;
const id = (name) => (name.startsWith("i=") ? name : `ns=2;s=${name}`);
const plain = (data) => ({
  value: data.value.value,
  status: data.statusCode.name,
  time: data.sourceTimestamp && data.sourceTimestamp.getTime() / 1000,
});

const commands = {
  async connect(port, mode, policy) {
    await client?.disconnect();
    client = ua.OPCUAClient.create({
      applicationName: "tester",
      securityMode: mode,
      securityPolicy: policy,
      endpointMustExist: false,
      connectionStrategy: { maxRetry: 0 },
      clientCertificateManager: new OPCUACertificateManager({
        rootFolder: process.argv[2],
        automaticallyAcceptUnknownCertificate: true,
      }),
    });
    await client.connect(`opc.tcp://127.0.0.1:${port}`);
    session = await client.createSession();
    return session.readNamespaceArray();
  },
  endpoints: async () =>
    (await client.getEndpoints()).map((each) => ua.MessageSecurityMode[each.securityMode]),
  token: async () => session.authenticationToken.value.length,
  read: async (name) => plain(await session.read({ nodeId: id(name) })),
  browse: async (name) =>
    (await session.browse(id(name))).references.map((each) => each.browseName.name),
  async write(name, dataType, value) {
    const attributeId = ua.AttributeIds.Value;
    return (await session.write({ nodeId: id(name), attributeId, value: { value: { dataType, value } } })).name;
  },
  remove: (name) =>
    new Promise((resolve, reject) => {
      const request = new DeleteNodesRequest({ nodesToDelete: [{ nodeId: id(name) }] });
      session.performMessageTransaction(request, (error) => (error ? reject(error) : resolve()));
    }),
  admin: async () => (await session.changeUser({ type: 1, userName: "admin", password: "" })).name,
  async subscribe(name, deadbandValue) {
    const subscription = await session.createSubscription2({
      requestedPublishingInterval: 1,
      publishingEnabled: true,
    });
    const filter = new ua.DataChangeFilter({ trigger: 1, deadbandType: 1, deadbandValue });
    heard = [];
    const item = ua.ClientMonitoredItem.create(
      subscription, { nodeId: id(name) }, { queueSize: 10, filter }, ua.TimestampsToReturn.Both);
    item.on("changed", (data) => heard.push(data.statusCode.name));
    return subscription.publishingInterval;
  },
  heard: async () => heard,
};

(async () => {
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    const [command, ...rest] = JSON.parse(line);
    const result = await commands[command](...rest).catch((error) => `refused: ${error.message}`);
    answer(JSON.stringify(result ?? null) + "\n");
  }
  process.exit(0);
})();
