export { getSkill, listSkills, loadSkill, type ListSkillsResult, type LoadedSkill } from './skills.js';
export type { Skill, SkillFile, SkillFrontmatter, SkillResource } from './verify.js';
