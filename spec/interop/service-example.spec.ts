import { readdirSync } from 'node:fs';
import { deployment, exampleShop, expectAnswersOnAnyReplica, expectLoginsAcrossReplicas } from '../services/example.js';
import { cleanUp } from '../support/harness.js';
import { startRedis } from './store-servers.js';

test('the replicas of the example back end share their logins through Redis alone', async () => {
  const redis = await startRedis();
  cleanUp(redis.close);
  const replicas = deployment(await exampleShop(), { REDIS_URL: redis.url });
  await expectLoginsAcrossReplicas(replicas);
  expect(readdirSync(replicas.folder)).toEqual([]);
});

test('they share their paused calls through it too', async () => {
  const redis = await startRedis();
  cleanUp(redis.close);
  const shop = await exampleShop();
  await expectAnswersOnAnyReplica(deployment(shop, { REDIS_URL: redis.url }), shop);
});
