name: broken
