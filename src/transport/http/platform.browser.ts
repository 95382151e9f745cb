export const SEES_ADDRESSES: boolean = false;
