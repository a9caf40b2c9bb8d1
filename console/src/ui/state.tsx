const tones = {
  good: ['Running', 'Ready', 'Full', 'Drained'],
  busy: ['Starting', 'Pausing', 'Suspending', 'Moving', 'Deleting', 'Capturing', 'Filling', 'Waiting', 'Pending'],
  held: ['Paused', 'Suspended', 'Cordoned', 'Approved', 'InProgress'],
  bad: ['Failed', 'Unschedulable', 'NotReady'],
}

/** Returns the class that colours a state. */
export const tone = (state: string) => Object.entries(tones).find(([, states]) => states.includes(state))?.[0] ?? 'idle'

export const State = ({ state }: { state: string }) => <span class={`state ${tone(state)}`}>{state}</span>
