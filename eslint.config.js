import js from '@eslint/js';
import globals from 'globals';

const markupSinks = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({
  property,
  message: "Users' text must stay text: use textContent or append().",
}));

export default [
  { ignores: ['build/'] },
  js.configs.recommended,
  {
    rules: {
      curly: 'error',
      eqeqeq: 'error',
      'max-len': ['error', { code: 100 }],
      'no-restricted-properties': ['error', ...markupSinks],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  // Tests hand functions to the browser, so they see both sets of globals.
  { files: ['src/**', 'test/**'], languageOptions: { globals: globals.browser } },
  { ignores: ['src/**'], languageOptions: { globals: globals.node } },
];
