export { getSkill, listSkills, loadSkill } from './skills.js';
export type { ListSkillsResult, LoadedSkill, Skill, SkillFile, SkillFrontmatter, SkillResource } from './types.js';
