// The shared styles come first, so that a view's own can override them.
import './styles/index.css';
import { render } from 'preact';
import { followState } from './server-state.ts';
import { App } from './shell/app.tsx';

followState();
render(<App />, document.getElementById('root') as HTMLElement);
