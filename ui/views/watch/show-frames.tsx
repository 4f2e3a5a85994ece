import { Activity } from 'lucide';
import { api } from '../../api.ts';
import { Button } from '../../components/controls.tsx';
import { navigate } from '../../route.ts';

/** Opens the timeline on a call's request, among the frames of the time that it ran. */
export const ShowFrames = ({ callId: call }: { callId: number }) => (
  <Button
    kind="quiet"
    icon={Activity}
    onClick={async () => navigate('watch', { call, id: await api('wire.ofCall', { call }) })}
  >
    Show frames
  </Button>
);
