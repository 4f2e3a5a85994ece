import { Moon, Sun } from 'lucide';
import { Button } from '../components/controls.tsx';
import { Store, useStore } from '../store.ts';

type Theme = 'light' | 'dark';

const prefersDark = matchMedia('(prefers-color-scheme: dark)');

function current(): Theme {
  const chosen = localStorage.getItem('theme');
  return chosen === 'light' || chosen === 'dark' ? chosen : prefersDark.matches ? 'dark' : 'light';
}

export const theme = new Store(current());

function apply(): void {
  theme.set(current());
  document.documentElement.style.colorScheme = theme.value;
}

apply();
prefersDark.addEventListener('change', apply);

export function ThemeButton() {
  const other = useStore(theme) === 'dark' ? 'light' : 'dark';
  const choose = (): void => {
    localStorage.setItem('theme', other);
    apply();
  };
  return <Button kind="quiet" icon={other === 'dark' ? Moon : Sun} label={`Use the ${other} theme`} onClick={choose} />;
}
