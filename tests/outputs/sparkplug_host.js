// A Sparkplug host made of Eclipse Tahu's client. It prints each message as a line of JSON,
// and sends each line that it reads as a command to the node.
const [serverUrl, group, node] = process.argv.slice(2);
const tahu = require("sparkplug-client").newClient({
  serverUrl, username: "", password: "", groupId: "Hosts", edgeNode: "test", clientId: "host",
  keepalive: 60, mqttOptions: { reconnectPeriod: 50 },
});
const plain = (_, value) => (value?.toNumber ? value.toNumber() : value);
const print = (line) => console.log(JSON.stringify(line, plain));

tahu.on("connect", () =>
  tahu.subscribeTopic(`spBv1.0/${group}/+/${node}`, { qos: 1 }, () => print({ kind: "ready" })),
);
tahu.on("message", (topic, payload) => print({ kind: topic.split("/")[2], ...payload }));
require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const command = tahu.encodePayload({ timestamp: Date.now(), metrics: [JSON.parse(line)] });
    tahu.client.publish(`spBv1.0/${group}/NCMD/${node}`, Buffer.from(command));
  })
  .on("close", () => process.exit());
