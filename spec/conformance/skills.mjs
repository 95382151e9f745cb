import { firstValueFrom } from 'rxjs';
import { listSkills, loadSkill } from 'rx-mcp/skills';

const list = (client) => firstValueFrom(listSkills(client));

/** Goes on to every supporting file, which is how the suite sees that a bad SKILL.md was accepted. */
async function useSkills(client) {
  for (const entry of (await list(client)).skills) {
    const skill = await firstValueFrom(loadSkill(client, entry));
    for (const path of skill.files) await firstValueFrom(skill.readFile(path));
  }
}

/** The skill must be refused, and for the reason that the scenario is about. */
const refusing = (reason) => (client) =>
  useSkills(client).then(
    () => Promise.reject(new Error(`a skill with the wrong ${reason} was loaded`)),
    (error) => error.data?.reason === reason || Promise.reject(error),
  );

export const SKILL_STEPS = {
  'sep-2640-client-no-prefetch': list,
  'sep-2640-client-verify-digest': refusing('digest'),
  'sep-2640-client-verify-size': refusing('size'),
  'sep-2640-client-verify-frontmatter': refusing('frontmatter'),
};
